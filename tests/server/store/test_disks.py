"""A store on a real disk that is full or read-only. The disk is a small one in memory, which only the test can see."""

import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from support import COMMAND, ROOT, Project, alive, program, unpack, wait_for

TABLE = "solver,instance,objective\na,i,1\nb,i,2\n"


class Disk(Project):
    """A project whose store is on the disk, and whose other files are not."""

    def __init__(self, folder):
        self.place = folder / "disk"
        self.place.mkdir()
        super().__init__(folder, self.place / "store", "e")
        script = f"mount -t tmpfs -o size=40m disk {self.place} && echo ready && exec cat"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.holder = subprocess.Popen([program("unshare"), "--map-root-user", "--mount", "sh", "-c", script], **pipes)
        if not self.holder.stdout.readline():
            pytest.skip("this system gives users no mounts of their own")
        self.enter = ["nsenter", f"--target={self.holder.pid}", "-U", "-m", "--preserve-credentials"]
        self.enter += ["env", f"--chdir={folder}"]
        self.command = [*self.enter, *COMMAND]
        self.files = Path(f"/proc/{self.holder.pid}/root{self.place}")

    def fill(self):
        with suppress(OSError), (self.files / "ballast").open("ab", buffering=0) as file:
            while file.write(bytes(1 << 20)):
                pass

    def make_read_only(self):
        remount = [*self.enter, "mount", "-o", "remount,ro,bind", self.place]
        wait_for(lambda: subprocess.run(remount).returncode == 0)  # A server that has ended may still be closing files.

    def stop_servers(self, signal=15):
        servers = [
            each
            for each in psutil.process_iter(["cmdline"])
            if str(self.place / "store") in (each.info["cmdline"] or ())
        ]
        for server in servers:
            with suppress(psutil.NoSuchProcess):
                server.send_signal(signal)
        wait_for(lambda: not any(alive(server.pid) for server in servers))


@pytest.fixture
def disk(tmp_path):
    disk = Disk(tmp_path)
    disk.write("table.csv", TABLE)
    yield disk
    disk.stop_servers()
    disk.holder.communicate()


@pytest.mark.parametrize("server", ["running", "stopped", "killed"])
def test_a_store_on_a_full_disk_answers_and_exports_and_names_the_cause(disk, server):
    disk("import", "table.csv", "-e", "e", "--sense", "min")
    if server != "running":
        disk.stop_servers(9 if server == "killed" else 15)
    disk.fill()
    said = disk("import", "table.csv", "-e", "more", "--sense", "min", code=1).stderr
    assert "disk is full" in said or "No space left" in said
    assert [row["value"] for row in disk.rows("sample")] == [1, 2]
    disk("export", "--all", "backup")
    assert disk.rows("sql", "SELECT count(*) AS n FROM runs") == [{"n": 2}]
    assert "page.html: No space left" in disk("report", "e", "-o", disk.place / "page.html", code=1).stderr
    assert not (disk.files / "page.html").exists()
    (disk.files / "ballast").unlink()
    disk("import", "backup/e", "-e", "more")


def test_a_read_only_store_answers_and_exports_and_names_the_cause(disk):
    disk("import", "table.csv", "-e", "e", "--sense", "min")
    disk.stop_servers()
    disk.make_read_only()
    assert [row["value"] for row in disk.rows("sample")] == [1, 2]
    disk("export", "e", "out")
    assert "read-only" in disk("delete", "e", "--yes", code=1).stderr
    assert "Read-only" in disk("export", "e", disk.place / "out", code=1).stderr
    with disk.start("serve", "--listen", "127.0.0.1:0") as served:
        assert "Serving" in served.stdout.readline()
        served.terminate()


@pytest.mark.parametrize("block", [Disk.fill, Disk.make_read_only])
def test_a_store_of_an_earlier_format_is_read_where_it_cannot_be_upgraded(disk, block):
    unpack(ROOT / "tests/stored/0.1.0-study.tar.xz", disk.folder / "sample")
    shutil.copytree(disk.folder / "sample/.incumbent", disk.files / "store")
    block(disk)
    done = disk("status", "planned")
    assert "32 runs" in done.stdout
    assert "up to 2 runs from earlier wait" in done.stderr
    disk("export", "--all", "backup")


def test_one_connection_lives_through_a_disk_that_fills_and_is_freed(disk):
    disk.write(
        "script.py",
        f"""
        import incumbent, os, random
        with incumbent.connect(patience=5) as bench:
            exp, made = bench.experiment("e", sense="min"), 0
            with open("{disk.place}/ballast", "wb") as file:
                file.write(bytes(28 << 20))
            try:
                while True:
                    with exp.record("s", "i") as run:
                        run.report(1, solution=random.randbytes(100_000).hex())
                    made += 1
                    bench.flush()
            except incumbent.DeliveryError as error:
                print(error)
            os.remove("{disk.place}/ballast")
            bench.flush(30)
            assert len(exp.sample().rows) == made > 5
        """,
    )
    done = subprocess.run(
        [*disk.enter, sys.executable, "script.py"], env=disk.environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "No space left" in done.stdout
