import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

import tinygrad_hw as tg

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Hypothesis also draws from the literals of whichever modules are loaded, and has no setting to stop that.
# A test's examples would change with the tests that ran before it, and with any edit to any source file.
providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture(autouse=True)
def seeded():
    tg.manual_seed(0)
