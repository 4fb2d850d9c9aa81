import random

from synapse_helper.hosts.mailbox_crypto import ReplayWindow


def test_admit_accepts_each_number_once_in_any_order_within_the_window():
    generator, window, seen = random.Random(1), ReplayWindow(), set()
    max_number = 0
    for _ in range(20_000):
        offset = generator.randint(*generator.choice([(-1100, 3), (-5, 3), (0, 40)]))
        number = max(1, max_number + offset)
        if generator.random() < 0.001:
            number += 10**12
        max_number = max(max_number, number)
        assert window.admit(number) == (number not in seen and max_number - number < ReplayWindow.WIDTH)
        seen.add(number)
