class TraceError(RuntimeError): ...


def jit(f):
    raise NotImplementedError
