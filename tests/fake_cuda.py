"""A CUDA device with no GPU: its tensors have a shape, a dtype and a place, but no values.

It notices CPU tensors among CUDA ones, dtype errors under CUDA's own autocast rules, and waits for a value.
It replaces torch's device guard for good, so use it in a process of its own.
"""

from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

CUDA = torch.device("cuda", 0)


@contextmanager
def fake_cuda():
    """What would ask the driver, or for a value, gets a stand-in."""
    stand_ins = [
        patch("torch.cuda.amp.common.amp_definitely_not_available", lambda: False),
        patch("torch.cuda.is_bf16_supported", lambda *_, **__: True),
        patch("torch.cuda.mem_get_info", lambda _: (2**30, 2**30)),
        patch("torch.nn.functional.scaled_dot_product_attention", _attention),
        patch("torch.nn.Module._apply", _apply),
        patch("torch.Tensor.backward", _backward),
        patch("torch.Tensor.pin_memory", lambda tensor: tensor),
        patch.object(FakeTensor, "numpy", _numpy),
        patch.object(FakeTensor, "tolist", lambda tensor: _numpy(tensor.cpu()).tolist()),
        patch.object(FakeTensor, "__deepcopy__", lambda tensor, _: tensor),  # torch's own corrupts memory
    ]
    with ExitStack() as stack:
        for stand_in in stand_ins:
            stack.enter_context(stand_in)
        stack.enter_context(FakeTensorMode(allow_non_fake_inputs=True))
        stack.enter_context(_StrictProducts())
        yield


class _StrictProducts(TorchDispatchMode):
    """Fake tensors would multiply matrices of two dtypes."""

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.overloadpacket.__name__ in ("mm", "bmm", "addmm"):
            assert len({x.dtype for x in args}) == 1, f"{op} of {[x.dtype for x in args]}"
        return op(*args, **kwargs or {})


def _numpy(tensor):
    assert tensor.is_cpu, "numpy() of a CUDA tensor"
    with _disable_current_modes():
        return torch.zeros(tensor.shape, dtype=tensor.dtype).numpy()


def _attention(queries, keys, values, *_, **__):
    return (queries @ keys.mT).softmax(-1) @ values


def _apply(module, convert, recurse=True):
    """`Module.to` cannot swap fake tensors in. As with it, plain tensor attributes stay behind."""
    for layer in module.modules():
        for name, old in layer.named_parameters(recurse=False):
            setattr(layer, name, torch.nn.Parameter(convert(old.detach()), old.requires_grad))
        for name, old in layer.named_buffers(recurse=False):
            setattr(layer, name, convert(old))
    return module


@torch.no_grad()
def _backward(loss):
    """Run each node of the graph once all that use it have run."""
    users, unseen = Counter(), [loss.grad_fn]
    while unseen:
        for parent, _ in unseen.pop().next_functions:
            users[parent] += 1
            if parent and users[parent] == 1:
                unseen.append(parent)

    grads, ready = defaultdict(lambda: None, {(loss.grad_fn, 0): torch.ones_like(loss)}), [loss.grad_fn]
    while ready:
        node = ready.pop()
        if hasattr(node, "variable"):
            node.variable.grad = grads[node, 0]
            continue
        run = getattr(node, "apply", node)  # a Function written in Python has `apply`
        results = run(*(grads[node, index] for index in range(len(node._input_metadata))))
        results = results if isinstance(results, tuple) else [results]
        for (parent, index), grad in zip(node.next_functions, results, strict=False):
            if parent and grad is not None:
                wanted, earlier = parent._input_metadata[index], grads[parent, index]
                assert grad.is_cuda, f"{node.name()} gave a gradient on {grad.device}"
                grad = grad.sum_to_size(wanted.shape).to(wanted.dtype)
                grads[parent, index] = grad if earlier is None else earlier + grad
            users[parent] -= 1
            if parent and not users[parent]:
                ready.append(parent)
