"""A report as its reader meets it."""
import json

from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

HOSTILE = ["</script><script>document.title='x'</script>", "<!--<script>", '"><img src=x onerror=alert(1)>',
           "&lt;b&gt; ${1} @css@ \\u003c", "__proto__", "ünï 名前"]


class Page:
    def __init__(self, driver):
        self.driver = driver
        self.run = driver.execute_script
        self.outcome = None

    def emulate(self, width=1280, scheme="light"):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                    {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False})
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                    {"features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def errors(self):
        """Since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def requests(self):
        """Since the last call, and whether or not they were blocked."""
        events = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        return {each["params"]["request"]["url"] for each in events
                if each["method"] == "Network.requestWillBeSent" and each["params"]["documentURL"].startswith("file:")}

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)", selector)

    def button(self, label):
        return self.driver.find_element(By.XPATH, f"//button[.='{label}']")

    def cells(self, title, table=0):
        """A selector for the cells of a column."""
        return f"section:nth-of-type({table + 1}) [data-title='{title}']"

    def column(self, title, table=0):
        return self.texts(self.cells(title, table) + " .value")

    def bars(self, title, table=0):
        """What a screen reader says of each."""
        return [each.accessible_name
                for each in self.driver.find_elements(By.CSS_SELECTOR, self.cells(title, table) + " [role=img]")]

    @property
    def names(self):
        return self.column("Name")

    @property
    def figures(self):
        return dict(zip(self.texts(".figures dt"), self.texts(".figures dd")))

    @property
    def status(self):
        return self.find("[role=status]").text

    def filter(self, words):
        self.find("input").send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.DELETE, words)

    def choose(self, menu, value):
        Select(self.find(f"select[aria-label='{menu}']")).select_by_value(value)

    def press(self, *keys):
        """Returns the name of what has the focus afterwards."""
        ActionChains(self.driver).send_keys(*keys).perform()
        return self.driver.switch_to.active_element.accessible_name
