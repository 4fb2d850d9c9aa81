"""The driver's half of the mailbox's cryptography: ECDSA, and HPKE."""

import base64
import hmac
from typing import Any

from py4j.protocol import Py4JJavaError

from ..jvm import hpke

LABEL = b"synapse-kernel mailbox 1"


class Keys(hpke.Recipient):
    """Not for concurrent use."""

    def __init__(self, gateway: Any, signer: bytes) -> None:
        super().__init__(gateway, LABEL)
        self._signer = self.parse_public_key(signer)
        self._verifier = gateway.jvm.java.security.Signature.getInstance("SHA256withECDSA")

    def build_handshake(self, secret: str) -> bytes:
        """Returns the public key and its MAC, which proves that the sender has read the job's definition."""
        return self.public_point + hmac.digest(secret.encode(), LABEL + self.public_point, "sha256")

    def verify_signature(self, message: bytes, signature: bytes) -> bool:
        """A valid signature is DER in base64; any other input returns False."""
        self._verifier.initVerify(self._signer)
        self._verifier.update(LABEL + message)
        try:
            return bool(self._verifier.verify(base64.b64decode(signature, validate=True)))
        except (ValueError, Py4JJavaError):
            return False


class ReplayWindow:
    """Accepts each of a sender's numbers once, in any order, unless it is WIDTH or more below the maximum."""

    WIDTH = 1024

    def __init__(self) -> None:
        self.max_number = 0
        self._seen = 0  # Bit n represents max_number - n.

    def admit(self, number: int) -> bool:
        if number > self.max_number:
            self._seen = (self._seen << min(number - self.max_number, self.WIDTH)) % (1 << self.WIDTH)
            self.max_number = number
        age = self.max_number - number
        if age >= self.WIDTH or self._seen >> age & 1:
            return False
        self._seen |= 1 << age
        return True
