"""Logs that hold no patient's value and no key."""

import logging
import traceback

from service.errors import ServiceError

log = logging.getLogger("clinlogit")


def configure_logs() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)


def log_failure(failure: BaseException) -> ServiceError:
    """Log where an unforeseen error arose, but not its message, which may quote a value. Gives the caller's error."""
    log.error("%s\n%s", type(failure).__qualname__, "".join(traceback.format_tb(failure.__traceback__)))
    return ServiceError("internal_error", "The service failed. Its log says where.")
