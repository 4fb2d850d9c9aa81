"""notebookutils.credentials. Each value that it returns is masked in all later output."""

from __future__ import annotations

import os
import re
import sys

from ..codec import redaction
from . import host

__all__ = ["getSecret", "getToken"]

VARIABLE_PREFIX = "SYNAPSE_SECRET_"
CONF_PREFIX = "spark.synapse.secret."


def getSecret(akvName: str, secret: str, linkedService: str = "") -> str:
    """Returns the variable SYNAPSE_SECRET_<SECRET>, or else reads the Key Vault with the name or URL `akvName`."""
    if linkedService:
        print(f"getSecret ignores linkedService={linkedService!r}, which needs a Synapse pool.", file=sys.stderr)
    suffix = _format_suffix(secret)
    pool_value = _find_pool_secret(suffix)
    try:
        value = host.current.call_kernel(*build_secret_call(akvName, secret))
    except host.KernelUnreachableError as error:
        if pool_value is None:
            hint = f'conf_env = {{ "{CONF_PREFIX}{suffix}" = "{VARIABLE_PREFIX}{suffix}" }}'
            raise host.KernelUnreachableError(
                f"The secret {secret!r} cannot be read: {error} Set {VARIABLE_PREFIX}{suffix} on the pool. "
                f"Or set it on your machine, for example from `az keyvault secret show`, and send it in the conf "
                f"with this line in the pool's entry: {hint}"
            ) from None
        value = None
    if value is None and pool_value is None:  # akvName is empty, as for dbutils.
        raise LookupError(f"There is no secret {secret!r}. Set the variable {VARIABLE_PREFIX}{suffix}.")
    return _register_secret(str(pool_value) if value is None else value)


def build_secret_call(vault: str, secret: str) -> tuple[str, ...]:
    """The kernel's own variable takes precedence over the pool's value, and that over the vault."""
    suffix = _format_suffix(secret)
    if vault and _find_pool_secret(suffix) is None:
        return "get_secret", VARIABLE_PREFIX + suffix, str(vault), secret
    return "get_secret", VARIABLE_PREFIX + suffix


def getToken(audience: str, name: str = "") -> str:
    """Returns the user's Microsoft Entra token for a key such as "storage" or "pbi", or for a resource's URL."""
    try:
        return _register_secret(host.current.call_kernel("get_token", str(audience)))
    except host.KernelUnreachableError as error:
        raise host.KernelUnreachableError(
            f"There is no token for {audience!r}: {error} Run this code in a cell or in a job on local, "
            "or get a token for the pool's own identity with azure-identity."
        ) from None


def _format_suffix(secret: str) -> str:
    return re.sub("[^A-Za-z0-9]", "_", secret).upper()


def _find_pool_secret(suffix: str) -> str | None:
    return os.environ.get(VARIABLE_PREFIX + suffix) or host.current.get_session().conf.get(CONF_PREFIX + suffix, None)


def _register_secret(value: str) -> str:
    redaction.add_secret(value)
    return value
