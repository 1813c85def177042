import bpfix


def narrow(model):
    return bpfix.exact(model, max_width=1)


def broken(model):
    return 1 / 0
