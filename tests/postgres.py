"""A real PostgreSQL on loopback, in a folder of its own."""

import itertools
import os
import shutil
import subprocess
import tempfile

import psycopg

from tests.harness import free_port, program


class PostgresServer:
    def __init__(self):
        initdb, self.control = program("initdb", "postgresql"), program("pg_ctl", "postgresql")
        self.port, self.folder, self.names = free_port(), tempfile.mkdtemp(), itertools.count()
        # It refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        shutil.chown(self.folder, self.user or os.geteuid())
        self.run(initdb, "--no-sync", "--auth", "trust", "--username", "tester", "--locale", "C")
        self.start()

    def run(self, *command):
        variables = os.environ | {"PGDATA": self.folder}
        subprocess.run(
            command, user=self.user, cwd="/", env=variables, stdout=subprocess.DEVNULL, check=True
        )

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder}"
        self.run(self.control, "start", "--wait", "--log", f"{self.folder}/log", "-o", options)

    def crash(self):
        self.run(self.control, "stop", "--wait", "--mode", "immediate")

    def close(self):
        self.crash()
        shutil.rmtree(self.folder)

    def url(self, database="postgres"):
        return f"postgresql://tester:not-for-logs@127.0.0.1:{self.port}/{database}"

    def query(self, statement, database="postgres"):
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.description and cursor.fetchall()

    def new_database(self):
        name = f"test{next(self.names)}"
        self.query(f"CREATE DATABASE {name}")
        return self.url(name)
