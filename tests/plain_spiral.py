"""SpiralNet++ in the order in which it is defined, on the parameters of the tuned modules."""

import torch
from torch.nn.functional import elu


def convolve(x, level, layer):
    concatenated = x[:, level["spirals"]].flatten(2)
    return concatenated @ torch.cat(list(layer.weight), dim=1).T + layer.bias


def upsample(x, level):
    # The modules keep these weights in single precision.
    weights = torch.tensor(level["weights"], dtype=torch.float32).to(x.dtype)
    return (x[:, level["corners"]] * weights[:, :, None]).sum(dim=2)


def encode(encoder, levels, x):
    x = x.reshape(len(x), len(levels[0]["spirals"]), -1)
    for level, layer in zip(levels, encoder.layers, strict=True):
        x = elu(convolve(x, level, layer))[:, level["kept"]]
    return encoder.output(x.flatten(1))


def decode(decoder, levels, z):
    x = decoder.input(z).reshape(len(z), len(levels[-1]["kept"]), -1)
    for level, layer in zip(levels[::-1], decoder.layers, strict=True):
        x = elu(convolve(upsample(x, level), level, layer))
    return convolve(x, levels[0], decoder.output).flatten(1)
