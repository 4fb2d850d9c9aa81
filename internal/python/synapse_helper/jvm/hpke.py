"""The recipient's half of HPKE (RFC 9180), on the JVM's primitives, since a pool's Python may have none."""

import hmac
from typing import Any, NamedTuple

# DHKEM(P-256, HKDF-SHA256), HKDF-SHA256 and AES-128-GCM, by their numbers in RFC 9180.
KEM = b"KEM\x00\x10"
SUITE = b"HPKE\x00\x10\x00\x01\x00\x01"
KEY_BYTES, NONCE_BYTES, HASH_BYTES, TAG_BITS = 16, 12, 32, 128
ENCRYPT, DECRYPT = 1, 2
# Java encodes a P-256 point with this X.509 header.
POINT_HEADER = bytes.fromhex("3059301306072a8648ce3d020106082a8648ce3d030107034200")


def _extract(suite: bytes, salt: bytes, label: bytes, material: bytes) -> bytes:
    return hmac.digest(salt, b"HPKE-v1" + suite + label + material, "sha256")


def _expand(suite: bytes, key: bytes, label: bytes, info: bytes, size: int) -> bytes:
    """No size here is above one block of HKDF."""
    return hmac.digest(key, size.to_bytes(2, "big") + b"HPKE-v1" + suite + label + info + b"\x01", "sha256")[:size]


def _generate_key_pair(gateway: Any) -> Any:
    """From Java 16 on, py4j cannot call the generator's methods, which a hidden class overrides."""
    java = gateway.jvm.java
    generator = java.security.KeyPairGenerator.getInstance("EC")
    curve, no_arguments = gateway.new_array(java.lang.Object, 1), gateway.new_array(java.lang.Object, 0)
    curve[0] = java.security.spec.ECGenParameterSpec("secp256r1")
    java.beans.Statement(generator, "initialize", curve).execute()
    return java.beans.Expression(generator, "generateKeyPair", no_arguments).getValue()


class Ciphers(NamedTuple):
    """Each cipher is for one message."""

    request: Any
    reply: Any


class Recipient:
    """The private key never leaves the JVM's memory. Not for concurrent use."""

    def __init__(self, gateway: Any, info: bytes) -> None:
        """`info` separates the keys of one protocol from those of any other."""
        security, crypto = gateway.jvm.java.security, gateway.jvm.javax.crypto
        self._info = info
        self._new_cipher = crypto.Cipher.getInstance
        self._aes_key, self._gcm = crypto.spec.SecretKeySpec, crypto.spec.GCMParameterSpec
        self._x509, self._factory = security.spec.X509EncodedKeySpec, security.KeyFactory.getInstance("EC")
        self._agreement = crypto.KeyAgreement.getInstance("ECDH")
        pair = _generate_key_pair(gateway)
        self._private_key = pair.getPrivate()
        encoded = self._factory.getKeySpec(pair.getPublic(), self._x509._java_lang_class).getEncoded()
        self.public_point = bytes(encoded[len(POINT_HEADER) :])

    def parse_public_key(self, point: bytes) -> Any:
        return self._factory.generatePublic(self._x509(POINT_HEADER + point))

    def derive_ciphers(self, encapsulated: bytes) -> Ciphers:
        """SetupBaseR of section 5.1.1, with the reply's key exported as in section 9.8."""
        self._agreement.init(self._private_key)
        self._agreement.doPhase(self.parse_public_key(encapsulated), True)
        extracted_key = _extract(KEM, b"", b"eae_prk", bytes(self._agreement.generateSecret()))
        shared_secret = _expand(KEM, extracted_key, b"shared_secret", encapsulated + self.public_point, HASH_BYTES)
        context = b"\x00" + _extract(SUITE, b"", b"psk_id_hash", b"") + _extract(SUITE, b"", b"info_hash", self._info)
        secret = _extract(SUITE, shared_secret, b"secret", b"")
        exporter = _expand(SUITE, secret, b"exp", context, HASH_BYTES)
        return Ciphers(
            request=self.create_cipher(
                DECRYPT,
                _expand(SUITE, secret, b"key", context, KEY_BYTES),
                _expand(SUITE, secret, b"base_nonce", context, NONCE_BYTES),
            ),
            reply=self.create_cipher(
                ENCRYPT,
                _expand(SUITE, exporter, b"sec", b"response key", KEY_BYTES),
                _expand(SUITE, exporter, b"sec", b"response nonce", NONCE_BYTES),
            ),
        )

    def create_cipher(self, mode: int, key: bytes, nonce: bytes) -> Any:
        cipher = self._new_cipher("AES/GCM/NoPadding")
        cipher.init(mode, self._aes_key(key, "AES"), self._gcm(TAG_BITS, nonce))
        return cipher
