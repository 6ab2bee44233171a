from support.studies import in_process


def test_after_the_demo_one_command_and_one_click_show_why_a_task_parts_the_arms(browser, demo_folder, tmp_path):
    done = in_process("-C", demo_folder, "view", "main", "--out", tmp_path / "jobs.html")
    assert (tmp_path / "jobs.html").as_uri() in done.stdout
    browser.open(tmp_path / "jobs.html").click("#grid tbody a")
    assert sorted(browser.each(".result")) == ["accepted", "not accepted"]
    assert browser.each(".panel.failed .tests li")
    assert browser.each(".panel.accepted .diff .added")
    assert len(browser.each(".part > .prose")) == len(browser.each(".steps")) == 2
