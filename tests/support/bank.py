"""Accounts in two tables, and writers that move money between them without changing the total."""

import contextlib
import errno
import random
import threading
from concurrent.futures import ThreadPoolExecutor

from support.soak import SEED

TABLES = ("checking", "savings")
ACCOUNTS = [f"{table}/{name}.json" for table in TABLES for name in "abcd"]
TOTAL = 100 * len(ACCOUNTS)


def open_accounts(mount):
    for table in TABLES:
        mount.table(table)
    for account in ACCOUNTS:
        mount.write(account, {"balance": 100})


def transfer(mount, chance):
    """Tries one transfer, which an overdraft or a rival may cancel."""
    source, target = chance.sample(ACCOUNTS, 2)
    amount = chance.randint(1, 60)
    try:
        mount.write(".transact", [
            {"update": source, "apply": f"ADD balance {-amount}", "if": f"balance >= {amount}"},
            {"update": target, "apply": f"ADD balance {amount}"}])
    except OSError as error:
        if error.errno != errno.ECANCELED:
            raise


@contextlib.contextmanager
def transfers(mount, writers=3):
    """Keeps money moving for as long as the block runs."""
    stop = threading.Event()

    def work(number):
        chance = random.Random(f"{SEED} {number}")
        while not stop.wait(0.001):
            transfer(mount, chance)

    with ThreadPoolExecutor(writers) as pool:
        results = pool.map(work, range(writers))
        try:
            yield
        finally:
            stop.set()
        list(results)
