"""Writes passengers.csv: a synthetic passenger list with missing values. No row describes a person."""

import csv
import random
from pathlib import Path

PASSENGERS = 900
FARE_BY_CLASS = {1: 70, 2: 21, 3: 11}


def generate_passenger(number: int, rng: random.Random) -> dict[str, object]:
    travel_class = rng.choices([1, 2, 3], [24, 21, 55])[0]
    sex = rng.choices(["female", "male"], [35, 65])[0]
    survival_probability = (0.95 if sex == "female" else 0.35) - 0.12 * travel_class + 0.08
    return {
        "PassengerId": number,
        "Survived": int(rng.random() < survival_probability),
        "Pclass": travel_class,
        "Sex": sex,
        "Age": "" if rng.random() < 0.2 else max(1, round(rng.gauss(44 - 6 * travel_class, 13))),
        "Fare": round(FARE_BY_CLASS[travel_class] * rng.lognormvariate(0, 0.45), 2),
        "Cabin": f"{rng.choice('ABCDE')}{rng.randint(1, 120)}" if rng.random() < 0.8 / travel_class**2 else "",
        "Embarked": rng.choices(["S", "C", "Q", ""], [72, 19, 8, 1])[0],
    }


def main() -> None:
    rng = random.Random(1)
    rows = [generate_passenger(number, rng) for number in range(1, PASSENGERS + 1)]
    with Path(__file__).with_name("passengers.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    main()
