"""Random Spark types and values, written as SQL and as the expected Python values."""

import datetime as dt
import math
import struct
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd

EPOCH = dt.datetime(1970, 1, 1)
STRINGS = ["", " ", "00123", "2020", "null", "NaN", "a'b\"c\\d\ne\r\t", "日本😀", "\0", "<script>", "${x}"]
DOUBLES = [0.0, -0.0, 0.1, 1.5, 19.99, 1e300, 5e-324, math.nan, math.inf, -math.inf]


@dataclass
class TypeGenerator:
    name: str
    # From a random.Random to the SQL of a value and the value.
    draw: Callable

    def draw_nullable(self, random, null_fraction):
        return (f"cast(null as {self.name})", None) if random.random() < null_fraction else self.draw(random)


def make_scalar_generator(name, choose, sql=None, python=lambda value: value):
    def draw(random):
        value = choose(random)
        return (sql(value) if sql else f"cast('{value}' as {name})"), python(value)

    return TypeGenerator(name, draw)


def make_integer_chooser(low, high):
    return lambda random: random.choice([low, high, 0, random.randint(low, high), random.randint(-99, 99)])


def make_decimal_generator(precision, scale):
    def choose(random):
        maximum = 10**precision - 1
        return Decimal(f"{random.choice([maximum, -maximum, 0, random.randint(-maximum, maximum)])}E-{scale}")

    return make_scalar_generator(f"decimal({precision},{scale})", choose)


def choose_float32(random):
    return struct.unpack("f", struct.pack("f", random.choice([0.1, math.nan, -math.inf, random.uniform(-1e9, 1e9)])))[0]


def choose_datetime(random):
    # The second and third are the same clock time, either side of the end of daylight saving.
    seconds = random.choice([0, 1699162200, 1699165800, -62135000000, 253402000000, random.randint(-(2**32), 2**32)])
    return EPOCH + dt.timedelta(seconds=seconds, microseconds=random.choice([0, random.randrange(10**6)]))


def list_scalar_generators(version):
    integer_bits = {"tinyint": 7, "smallint": 15, "int": 31, "bigint": 63}
    generators = [
        make_scalar_generator("boolean", lambda random: random.random() < 0.5),
        *(
            make_scalar_generator(name, make_integer_chooser(-(2**bits), 2**bits - 1))
            for name, bits in integer_bits.items()
        ),
        make_scalar_generator("float", choose_float32),
        make_scalar_generator("double", lambda random: random.choice([*DOUBLES, random.uniform(-1e9, 1e9)])),
        *(make_decimal_generator(*digits) for digits in [(38, 0), (38, 18), (38, 38), (9, 2)]),
        make_scalar_generator(
            "string", lambda random: random.choice(STRINGS), lambda text: f"string(X'{text.encode().hex()}')"
        ),
        make_scalar_generator(
            "binary", lambda random: random.randbytes(random.randrange(5)), lambda data: f"X'{data.hex()}'"
        ),
        make_scalar_generator("date", lambda random: choose_datetime(random).date()),
        make_scalar_generator(
            "timestamp",
            choose_datetime,
            lambda time: f"timestamp_micros({(time - EPOCH) // dt.timedelta(microseconds=1)})",
            lambda time: time.replace(tzinfo=dt.UTC),
        ),
        make_scalar_generator(
            "interval day to second",
            make_integer_chooser(-(10**15), 10**15),
            lambda micros: f"make_dt_interval(0, 0, 0, {Decimal(micros).scaleb(-6):f})",
            lambda micros: dt.timedelta(microseconds=micros),
        ),
        make_scalar_generator("timestamp_ntz", choose_datetime),
        make_scalar_generator(
            "interval year to month", make_integer_chooser(-9999, 9999), lambda months: f"make_ym_interval(0, {months})"
        ),
    ]
    if version >= (4, 1):
        generators.append(make_scalar_generator("time(6)", lambda random: choose_datetime(random).time()))
    return generators


def make_nested_generator(random, leaves, depth):
    if depth == 0:
        return random.choice(leaves)
    first, second = (make_nested_generator(random, leaves, random.randrange(depth)) for _ in range(2))
    key = random.choice(
        [generator for generator in leaves if generator.name in ("string", "int", "date", "binary", "decimal(9,2)")]
    )

    def draw_array(random):
        items = [first.draw_nullable(random, 0.2) for _ in range(random.randrange(4))]
        return f"array({', '.join(sql for sql, _ in items)})", [item for _, item in items]

    def draw_map(random):
        keys = dict(key.draw(random) for _ in range(random.randrange(4)))
        pairs = [(sql, name, *first.draw_nullable(random, 0.2)) for sql, name in keys.items()]
        return f"map({', '.join(f'{a}, {b}' for a, _, b, _ in pairs)})", {a: b for _, a, _, b in pairs}

    def draw_struct(random):
        (a_sql, a), (b_sql, b) = first.draw_nullable(random, 0.2), second.draw_nullable(random, 0.2)
        return f"named_struct('a', {a_sql}, 'b c', {b_sql})", {"a": a, "b c": b}

    name, draw = random.choice(
        [
            (f"array<{first.name}>", draw_array),
            (f"map<{key.name}, {first.name}>", draw_map),
            (f"struct<a: {first.name}, `b c`: {second.name}>", draw_struct),
        ]
    )

    def draw_with_cast(random):
        sql, value = draw(random)
        return f"cast({sql} as {name})", value

    return TypeGenerator(name, draw_with_cast)


def generate_query(random, version, row_count=8, container_count=10):
    """Returns a query with a column of every simple type and some nested ones, and each column's values."""
    leaves = list_scalar_generators(version)
    generators = leaves + [make_nested_generator(random, leaves, random.randint(1, 3)) for _ in range(container_count)]
    null_fractions = [random.choice([0, 0, 0.3, 0.3, 0.3, 1]) for _ in generators]
    columns = [
        [generator.draw_nullable(random, null_fraction) for _ in range(row_count)]
        for generator, null_fraction in zip(generators, null_fractions, strict=False)
    ]
    lines = [f"({', '.join(sql for sql, _ in row)})" for row in zip(*columns, strict=False)]
    return f"values {', '.join(lines)}", [[value for _, value in column] for column in columns]


def normalize_value(value):
    """Returns a form in which NaN differs from null, 1 from True, and -0.0 from 0.0."""
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, list):
        return [normalize_value(item) for item in value]
    if isinstance(value, dict):
        return {normalize_value(key): normalize_value(item) for key, item in value.items()}
    if isinstance(value, (pd.Timestamp, pd.Timedelta)):
        instant = value.asm8.astype(value.asm8.dtype.str[:3] + "[us]").item()
        value = instant.replace(tzinfo=dt.UTC) if getattr(value, "tzinfo", None) else instant
    if isinstance(value, dt.datetime) and value.tzinfo:
        value = value.astimezone(dt.UTC)
    if isinstance(value, Decimal):
        return str(value.as_tuple())
    return repr(value.item() if isinstance(value, np.generic) else value)


def normalize_columns(frame):
    return [normalize_value(list(column.array)) for _, column in frame.items()]
