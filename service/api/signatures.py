"""Check the JSON Web Tokens with which CDS Hooks clients sign their calls."""

import hashlib
from functools import cache

import jwt

from service.logs import log
from service.schema import to_json
from service.settings import CdsClient, RecordSystems
from service.store.tokens import TokenUse

ALGORITHMS = [f"{family}{bits}" for family in ("ES", "RS", "PS") for bits in (256, 384, 512)]
CLAIMS = ["iss", "aud", "exp", "iat", "jti"]
CLOCK_SKEW_SECONDS = 60
KEY_SET_SECONDS = 5


def verify(token: str, path: str, settings: RecordSystems) -> tuple[str, TokenUse] | None:
    """The configured client that signed this token for this path, and the token's identity. The log says why not."""
    try:
        return _verify(token, path, settings)
    except (jwt.PyJWTError, TypeError, ValueError, OverflowError, RecursionError, OSError) as error:
        log.warning("A signed token was refused: %s.", type(error).__name__)
        return None


class UnknownSigningKey(jwt.InvalidTokenError):
    """The header's `jku` or `kid` is not the client's."""


def _verify(token: str, path: str, settings: RecordSystems) -> tuple[str, TokenUse]:
    unverified = jwt.decode_complete(token, options={"verify_signature": False})
    client = next((own for own in settings.cds_clients if own.issuer == unverified["payload"].get("iss")), None)
    if client is None:
        raise jwt.InvalidIssuerError
    claims = jwt.decode(
        token,
        _key(client, unverified["header"]),
        algorithms=ALGORITHMS,
        audience=client.audience or f"{(settings.public_url or '').rstrip('/')}{path}",
        leeway=CLOCK_SKEW_SECONDS,
        options={"require": CLAIMS},
    )
    digest = hashlib.sha256(to_json([client.issuer, claims["jti"]])).hexdigest()
    return client.issuer, TokenUse(float(claims["exp"]) + 2 * CLOCK_SKEW_SECONDS, digest)


def _key(client: CdsClient, header: dict[str, str]) -> jwt.PyJWK:
    """Keys come from the configuration alone, never from where a token says that they are."""
    if "kid" not in header or (client.jku and header.get("jku", client.jku) != client.jku):
        raise UnknownSigningKey
    if client.jku:
        return _key_set(client.jku).get_signing_key(header["kid"])
    for key in client.keys:
        if key["kid"] == header["kid"]:
            return jwt.PyJWK(key)
    raise UnknownSigningKey


@cache
def _key_set(url: str) -> jwt.PyJWKClient:
    return jwt.PyJWKClient(url, timeout=KEY_SET_SECONDS)
