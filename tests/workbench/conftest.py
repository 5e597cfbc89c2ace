import pytest
from harness.workbench import Workbench


@pytest.fixture
def open_workbench(browser):
    """Opens a tab on a service. Whatever a test does in it, no script may fail, and no other host be asked."""
    opened = []

    def open_tab(service):
        opened.append(Workbench(browser, service))
        return opened[-1]

    yield open_tab
    for workbench in opened:
        workbench.page.close()
        assert workbench.faults == []
        own = (workbench.url, f"blob:{workbench.url}", "data:", "about:")
        assert [address for address in workbench.addresses if not address.startswith(own)] == []
