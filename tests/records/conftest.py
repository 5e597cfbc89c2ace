import pytest
from harness.fhir import FhirServer, bound_heart


@pytest.fixture(scope="session")
def heart(lite):
    """The name of the example's bound equation. Tests must not change it."""
    return bound_heart(lite)


@pytest.fixture(scope="module")
def fhir_server():
    server = FhirServer()
    yield server
    server.close()
