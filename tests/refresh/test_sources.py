"""Refreshing FTP servers, shares, folders, and sites that want a login."""

import shutil
from datetime import UTC, datetime

from pyftpdlib.handlers import FTPHandler

from tests.folders.test_walks import assert_no_password
from tests.support.file_servers import WRITTEN_PASSWORD, Ftp, Samba
from tests.support.waiting import wait_until
from tests.support.web import page

GONE = "gone: there is no such file or folder"


def write(folder, *names, text="first"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{name} {text}")


def changes(cluster, since):
    lines = cluster.run("export", "free", "--changed-since", since.isoformat()).json_lines()
    return {line["url"]: line.get("reason", line["change"]) for line in lines}


def as_vsftpd(handler, reply, **options):
    FTPHandler.respond(handler, "550 Failed to open file." if reply[:3] == "550" else reply)


def test_seeds_with_their_logins_revisit_everything_and_find_what_was_deleted(
    web, cluster, tmp_path
):
    folder, locked = tmp_path / "tree" / "atas", []
    deleted = ("deleted.txt", "2024/deleted.txt", "old/a/deleted.txt")
    write(folder, "same.txt", "locked.txt", "2024/edited.txt", *deleted)
    write(folder.parent, "alone.txt", "disk/a.txt")
    disk = folder.parent / "disk"
    site = web.site({"/": page("/edited"), "/edited": page(text="first")})

    def retrieve(handler, path):
        return handler.respond("550") if path in locked else FTPHandler.ftp_RETR(handler, path)

    with (
        Ftp(folder.parent, respond=as_vsftpd, ftp_RETR=retrieve) as ftp,
        Samba(folder.parent) as samba,
    ):
        alone = [(folder.parent / "alone.txt").as_uri(), f"{samba.url}/public/alone.txt"]
        roots = [f"{ftp.url}/atas/", f"{samba.url}/docs/atas/", f"{folder.as_uri()}/"]
        seeds = [f"{ftp.login_url}/atas", f"{samba.login_url}/docs/atas/", roots[2], *alone]
        seeds.append(site.url.replace("//", f"//ana:{WRITTEN_PASSWORD}@"))
        disks = [f"{ftp.url}/disk/", f"{samba.url}/docs/disk/", f"{disk.as_uri()}/"]
        seeds += [f"{ftp.login_url}/disk/", f"{samba.login_url}/docs/disk/", disks[2]]
        cluster.crawl(*seeds)
        since = datetime.now(UTC)
        # Nothing vanishes while its seed's folder is missing.
        disk.rename(tmp_path / "unmounted")
        write(folder, "2024/edited.txt", "2024/new.txt", text="second")
        for name in ("deleted.txt", "2024/deleted.txt", "../alone.txt"):
            (folder / name).unlink()
        shutil.rmtree(folder / "old")
        locked.append(str(folder / "locked.txt"))
        site["/edited"] = page(text="second")
        site.log.clear()
        ftp.commands.clear()
        worker = cluster.crawl(*seeds, refresh="now", LOG_LEVEL="DEBUG")

    expected = {"2024/edited.txt": "changed", "2024/new.txt": "new"} | dict.fromkeys(deleted, GONE)
    assert changes(cluster, since) == {
        **{root + name: change for root in roots for name, change in expected.items()},
        site.at("/edited"): "changed",
        **dict.fromkeys(alone, GONE),
    }
    unmounted = [root + name for root in disks for name in ("", "a.txt")]
    assert cluster.dead().keys() == {f"{ftp.url}/atas/locked.txt", *unmounted}
    assert len(ftp.arguments("RETR")) == len(set(ftp.arguments("RETR"))) == 8
    assert set(ftp.arguments("USER")) == {"ana"}
    assert all(path.startswith(("/atas", "/disk")) for path in ftp.arguments("CWD"))
    assert sorted(site.paths) == ["/", "/edited"]
    assert all(request.headers["Authorization"] for request in site.requests)
    assert "left out" not in worker.stderr
    assert_no_password(cluster)


def test_a_missing_login_is_told_once_and_can_be_given_later(cluster, tmp_path):
    write(tmp_path / "tree", "a.txt", "b.txt")
    with Ftp(tmp_path / "tree") as ftp:
        cluster.crawl(ftp.login_url)
        ftp.commands.clear()
        command = cluster.start_crawl_command(workers=2, refresh="1s")
        command.wait_for_output(f"for want of a login: 3, on {ftp.url}.")
        assert not ftp.commands
        cluster.start_worker(ftp.login_url)
        wait_until(lambda: ftp.arguments("RETR").count("/b.txt") >= 2, "two revisits")
        assert set(ftp.arguments("USER")) == {"ana"}
        assert command.stderr.count("left out") == 1
