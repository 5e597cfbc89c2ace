import pytest
from harness.data import as_csv, clinic
from harness.service import eventually


@pytest.fixture(scope="session")
def long_evaluation():
    """Gives the body of an evaluation that takes very roughly `seconds`."""

    def prepare(service, seconds):
        model = service.train(as_csv(clinic(5000)))
        return {"model": model["id"], "method": "bootstrap", "replicates": int(seconds * 600)}

    return prepare


@pytest.fixture(scope="session")
def under_way():
    return lambda service, job: eventually(lambda: 0 < service.get(job)["progress"] < 1)
