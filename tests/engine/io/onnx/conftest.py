import numpy as np
import onnx
import onnxruntime
import pytest

import tinygrad_hw as tg
from tinygrad_hw.core import tree


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """Exports a model, checks the file, and returns a function that runs it in onnxruntime."""
    path = tmp_path_factory.mktemp("onnx") / "m.onnx"
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4

    def export(model, example, **settings):
        tg.export_onnx(model, example, path, **settings)
        onnx.checker.check_model(path, full_check=True)
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

        def run(*arrays):
            return session.run(None, {x.name: a for x, a in zip(session.get_inputs(), arrays, strict=True)})

        run.session = session
        return run

    return export


@pytest.fixture(scope="session")
def assert_matches():
    def check(results, expected, tolerance=1e-4):
        for ours, theirs in zip(results, tree.leaves(expected), strict=True):
            theirs = tg.asarray(theirs).numpy()
            if theirs.dtype.kind == "f":
                np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, strict=True)
            else:
                np.testing.assert_array_equal(ours, theirs, strict=True)

    return check
