"""Who may call."""

import base64
import binascii
import hmac
import secrets
import sys
from contextlib import suppress

from service.api.calls import Call, Services
from service.api.tokens import issuer_of
from service.errors import Unauthorized
from service.settings import Settings
from service.store.callers import Scope
from service.store.keys import PREFIX, digest_of, holder_of, unknown_key

KEY_FILE = "admin-key"
NO_KEY = "This call needs your access key, in the header `Authorization: Bearer KEY`. "
IN_A_BROWSER = "In a browser, open /app and paste the key there, or press Authorize at the top of /docs."
WHEN_ASKED = "When a browser asks you to sign in, the key is the password, and any user name will do."


def admin_key(settings: Settings) -> str:
    """The configured key, else the one in the data folder, which the first start writes."""
    if settings.admin_key:
        return settings.admin_key.get_secret_value()
    path = settings.data_dir / KEY_FILE
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = path.with_suffix(f".{secrets.token_hex(4)}")
        draft.touch(mode=0o600)
        draft.write_text(secrets.token_urlsafe(32) + "\n")
        with suppress(FileExistsError):  # Another server was first.
            path.hardlink_to(draft)
        draft.unlink()
        if sys.stderr.isatty():
            print(f"The admin key is {path.read_text().strip()}", file=sys.stderr)
    return path.read_text().strip()


def presented_key(authorization: str, basic: bool) -> str:
    """With HTTP Basic, the key is the password."""
    scheme, _, credentials = authorization.partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip()
    if basic and scheme.lower() == "basic":
        try:
            return base64.b64decode(credentials).decode("latin-1").partition(":")[2]
        except (binascii.Error, ValueError) as error:
            raise unknown_key() from error
    raise Unauthorized("no_key", NO_KEY + (WHEN_ASKED if basic else IN_A_BROWSER))


async def holder(services: Services, key: str) -> tuple[str, list[Scope]]:
    """The key's name and scopes."""
    digest = digest_of(key.encode("latin-1"))
    if hmac.compare_digest(digest, services.admin_digest):
        return "admin", ["admin"]
    if not key.startswith(PREFIX):
        raise unknown_key()
    return await services.cache.get(holder_of, digest)


async def signer(call: Call, token: str) -> tuple[str, list[Scope]]:
    """The same for a CDS Hooks client. A key that merely looks like a token still works."""
    with suppress(Unauthorized):
        return await holder(call.services, token)
    issuer = await issuer_of(token, call.scope["path"], call.services.settings, call.services.database)
    return f"token of {issuer}", ["predict"]
