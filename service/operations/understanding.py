"""Look inside a stored model, and compare it with simpler ones."""

from service.modeling.explore.likelihood_surface import LikelihoodSurface, likelihood_surface
from service.modeling.explore.surfaces import ProbabilitySurface, Slice, probability_surface
from service.modeling.explore.windows import Window
from service.modeling.validate.comparators import Comparison, Contest, compare
from service.operations.context import Context, OnModel
from service.operations.names import job_operation
from service.store.models import find_model


class ModelSlice(Slice, OnModel):
    pass


class ModelWindow(Window, OnModel):
    pass


class Comparing(Contest, OnModel):
    pass


def model_surface(context: Context, request: ModelSlice) -> ProbabilitySurface:
    return probability_surface(find_model(context.database, request.model).model, request)


def model_likelihood(context: Context, request: ModelWindow) -> LikelihoodSurface:
    version = find_model(context.database, request.model)
    return likelihood_surface(version.model, context.training_table(version), request, context.work)


@job_operation("compare")
def compare_model(context: Context, request: Comparing) -> Comparison:
    version = find_model(context.database, request.model)
    return compare(version.model, context.training_table(version), request, context.work)
