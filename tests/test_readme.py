from harness.manual import follow


def test_the_four_calls_give_the_printed_answers(start_service, tmp_path):
    assert follow("README.md", start_service(), tmp_path) == 4
