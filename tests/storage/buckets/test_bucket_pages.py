"""Runs the pages of the manual that name a bucket, against the stand-in."""

import pytest
from pages import PAGES, names_a_bucket, run_page


@pytest.mark.parametrize("page", [*filter(names_a_bucket, PAGES)], ids=lambda page: page.name)
def test_the_programs_on_a_page_run(page, store, scratch_folder):
    (store.folder / "team").mkdir()
    run_page(page)
    assert list((store.folder / "team/indexes").iterdir())
