"""Scans that remember the listings of unchanged folders."""

from hardknock_chaos.dojo import files


def test_a_remembered_listing_hides_no_change(tmp_path):
    (folder := tmp_path / "root/a").mkdir(parents=True)
    root, clock, listings = folder.parent, tmp_path / "clock", {}
    for number in range(200):
        (folder / f"{number}").write_text("new")
        (folder / f"{number - 2}").unlink(missing_ok=True)
        if number % 10 == 0:
            files.wait_for_clock_tick(clock, [files.full_stamp(folder)])
        assert files.scan(root, listings, files.time_of_file_system(clock)) == files.scan(root)
    assert listings.keys() == {"", "a/"}
