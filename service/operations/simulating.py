"""Draw a dataset, or a whole study, from known coefficients."""

import hashlib

from service.modeling.explore.population import Population, Size
from service.modeling.explore.simulation import SimulationRequest, SimulationResult, simulate
from service.operations.context import Context
from service.operations.datasets import DatasetName
from service.operations.names import job_operation
from service.store.datasets import Dataset, Source, save_dataset


class SimulatedDatasetRequest(Population):
    n: Size
    name: DatasetName | None = None


@job_operation("simulate_dataset")
def simulate_dataset(context: Context, request: SimulatedDatasetRequest) -> Dataset:
    table = request.table(request.n, context.settings)
    sha256 = hashlib.sha256(request.model_dump_json(exclude={"name"}).encode()).hexdigest()
    source = Source(sha256=sha256, read_as=None, true_coefficients=request.truth)
    return save_dataset(context.database, table, request.name, source)


@job_operation("simulate_study")
def simulate_study(context: Context, request: SimulationRequest) -> SimulationResult:
    return simulate(request, context.work)
