"""Kills the processes of a stack."""

import random

import psutil

from tests.support.server import is_running, wait_until


class Killer:
    """Each method kills one process that the stack started, by its id, and waits for its successor."""

    def __init__(self, stack, redis=None):
        self.stack = stack
        self.redis = redis

    def web_worker(self):
        wait_until(lambda: len(self._web_workers()) == 2)
        victim = random.choice(self._web_workers())
        victim.kill()
        wait_until(lambda: len(set(self._web_workers()) - {victim}) == 2)

    def web(self):
        self._kill_child("web")

    def worker(self):
        self._kill_child("worker")

    def beat(self):
        self._kill_child("beat")

    def broker(self):
        self.redis.kill_and_restart()

    def postgres(self):
        victim = wait_until(lambda: self.stack.database.pid)
        psutil.Process(victim).kill()
        wait_until(lambda: self.stack.database.pid not in (None, victim))
        self.stack.database.wait_until_it_answers()

    def postgres_backend(self):
        """The server then ends all its sessions, and recovers as from a crash."""
        # The oldest session: a young one may be leaving already, and then its death is no crash.
        query = "SELECT pid FROM pg_stat_activity WHERE usename = 'yres_service' ORDER BY backend_start"
        victim = wait_until(lambda: self.stack.sql(query))[0]
        before = self._recoveries()
        psutil.Process(victim["pid"]).kill()
        wait_until(lambda: self._recoveries() > before)
        self.stack.database.wait_until_it_answers()

    def up(self):
        self.stack.process.kill()
        self.stack.process.wait()
        self.stack.start()

    def _recoveries(self):
        return self.stack.database.log.read_text().count("reinitializing")

    def _web_workers(self):
        try:
            return list(filter(is_running, self.stack.child("web").children()))
        except psutil.NoSuchProcess:
            return []

    def _kill_child(self, name):
        before = self.stack.output.count(started := f"Started {name} ")
        self.stack.child(name).kill()
        wait_until(lambda: self.stack.output.count(started) > before)
