"""Use the workbench as its user would, and watch for what it must never do."""

from playwright.sync_api import expect

expect.set_options(timeout=30_000)


class Workbench:
    """One browser tab, at a phone's width. `faults` gathers script errors and breaches of the security policy."""

    def __init__(self, browser, service):
        self.url, self.addresses, self.faults = service.url, [], []
        self.page = browser.new_page(viewport={"width": 390, "height": 800})
        self.page.on("request", lambda request: self.addresses.append(request.url))
        self.page.on("framenavigated", lambda frame: self.addresses.append(frame.url))
        self.page.on("pageerror", lambda error: self.faults.append(error.stack))
        self.page.on("console", lambda line: "Security Policy" in line.text and self.faults.append(line.text))
        self.main = self.page.locator("main")

    def sign_in(self, key, screen=""):
        self.page.goto(f"{self.url}/#/{screen}")
        expect(self.field("Your key")).to_be_focused()
        self.page.keyboard.insert_text(key)
        self.page.keyboard.press("Enter")
        return self

    def open(self, screen):
        self.page.goto(f"{self.url}/app/#/{screen}")

    def field(self, label):
        return self.page.get_by_label(label, exact=True).locator("visible=true").first

    def press(self, name):
        """The last such button, which is the dialog's if one is open."""
        self.page.get_by_role("button", name=name, exact=True).last.click()

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).click()

    def type(self, *texts):
        """Into the field that has the focus, and those that follow it."""
        for text in texts:
            self.page.keyboard.type(text)
            self.page.keyboard.press("Tab")

    def unfold(self, *titles):
        for title in titles:
            self.page.locator("summary", has_text=title).first.click()

    def bring(self, name, content):
        self.field("A table of patients").set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})
        self.press("Read the file")

    def download(self, button):
        with self.page.expect_download() as download:
            self.press(button)
        return download.value.path().read_bytes()

    def shows(self, text):
        """Wait for the text, and check that the screen fits the phone."""
        expect(self.main).to_contain_text(text)
        assert self.page.evaluate("document.documentElement.scrollWidth") <= 390

    def fault_at(self, label):
        expect(self.field(label)).to_have_attribute("aria-invalid", "true")
        return self.page.locator(f"#{self.field(label).get_attribute('aria-errormessage')}").inner_text()

    def lasting_storage(self):
        kept = self.page.evaluate("async () => [Object.keys(localStorage), await indexedDB.databases()].flat()")
        return [*kept, *self.page.evaluate("caches.keys()"), *self.page.context.cookies()]
