"""A real MariaDB and a real S3 server on loopback, each in a folder of its own."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from urllib.parse import quote

import pymysql
from pyarrow import fs

from tests.harness import free_port, lacking, program, wait_for

PASSWORD = "s3cr:et/p@ss"


@contextmanager
def _running(command, folder):
    with (folder / "server.log").open("w") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, cwd=folder)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def mysql_server(folder):
    """Gives a connection to the database `shop`, and its URL."""
    port, start = free_port(), folder / "start.sql"
    start.write_text("CREATE DATABASE shop;\n")
    # Without grant tables it needs no installing, and accepts any password.
    options = ["--no-defaults", f"--datadir={folder}", f"--socket={folder}/socket"]
    options += ["--bind-address=127.0.0.1", f"--port={port}", "--skip-grant-tables"]
    options += ["--innodb-log-file-size=4M", f"--init-file={start}"]
    options += ["--user=root"] * (os.geteuid() == 0)

    def connect():
        assert process.poll() is None, (folder / "server.log").read_text()
        with suppress(pymysql.OperationalError):
            return pymysql.connect(host="127.0.0.1", port=port, database="shop", autocommit=True)

    command = [program("mariadbd", "mariadb-server-core"), *options]
    with _running(command, folder) as process, wait_for(connect) as connection:
        yield connection, f"mysql://tester:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/shop"


@contextmanager
def s3_server(folder):
    """Gives a file system with the bucket `shop`, and its endpoint."""
    weed = shutil.which("weed") or lacking("weed is not on PATH; install conda-forge's seaweedfs")
    credentials = [{"accessKey": "tester", "secretKey": PASSWORD}]
    identity = {"name": "tester", "credentials": credentials, "actions": ["Admin", "Read", "Write"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    command = [weed, f"-logdir={folder}", "server", f"-dir={folder}", "-ip=127.0.0.1", "-s3"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    command += [f"-{part}.localSocket={folder}/{part}.sock" for part in ("filer", "s3")]
    command += ["-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false"]
    command += ["-master.peers=none", "-master.volumeSizeLimitMB=8", "-volume.minFreeSpace=0"]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"

    def create_bucket():
        assert process.poll() is None, (folder / "server.log").read_text()
        with suppress(OSError):
            store.create_dir("shop")
            return True

    with _running(command, folder) as process:
        store = fs.S3FileSystem(
            access_key="tester",
            secret_key=PASSWORD,
            region="us-east-1",
            endpoint_override=endpoint,
            allow_bucket_creation=True,
        )
        wait_for(create_bucket)
        yield store, endpoint
