"""Look inside a stored model."""

from service.modeling.explore.likelihood_surface import LikelihoodSurface, likelihood_surface
from service.modeling.explore.surfaces import ProbabilitySurface, Slice, probability_surface
from service.modeling.explore.windows import Window
from service.operations.context import Context, OnModel
from service.store.models import find_model


class ModelSlice(Slice, OnModel):
    pass


class ModelWindow(Window, OnModel):
    pass


def model_surface(context: Context, request: ModelSlice) -> ProbabilitySurface:
    return probability_surface(find_model(context.database, request.model).model, request)


def model_likelihood(context: Context, request: ModelWindow) -> LikelihoodSurface:
    version = find_model(context.database, request.model)
    return likelihood_surface(version.model, context.training_table(version), request, context.work)
