"""Seeds that depend only on what they are for, so they survive resuming, sharding and reordering."""

from hashlib import blake2b


def seed_for(experiment_seed: int, instance: str, repeat: int) -> int:
    """A seed in 1..2³¹−1, which every solver accepts. Repeat 0 is the seed that generates the instance."""
    digest = blake2b(f"{experiment_seed}\0{instance}\0{repeat}".encode(), digest_size=8).digest()
    return int.from_bytes(digest) % (2**31 - 1) + 1
