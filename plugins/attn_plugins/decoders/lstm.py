from torch import Tensor

from attn_plugins.decoders._recurrent import Recurrent, lstm_update
from attncli.api import State


class LSTM(Recurrent):
    """A long short-term memory that reads the last word and the attention's context.

    blind_start: the share of training images whose first state does not get their mean feature.
    """

    gates, cell_states = 4, 2

    def cell(self, inputs: Tensor, state: State) -> State:
        return lstm_update(inputs + self.from_hidden(state[0]), state[1])
