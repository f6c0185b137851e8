import torch
from torch import Tensor

from attn_plugins.decoders._recurrent import Recurrent
from attncli.api import State


class GRU(Recurrent):
    """A gated recurrent unit that reads the last word and the attention's context.

    blind_start: the share of training images whose first state does not get their mean feature.
    """

    gates, cell_states = 3, 1

    def cell(self, inputs: Tensor, state: State) -> State:
        sizes = [2 * self.width, self.width]
        input_gates, input_content = inputs.split(sizes, -1)
        own_gates, own_content = self.from_hidden(state[0]).split(sizes, -1)
        reset, keep = (input_gates + own_gates).sigmoid().chunk(2, -1)
        content = torch.addcmul(input_content, reset, own_content).tanh()
        return (torch.addcmul(content, keep, state[0] - content),)
