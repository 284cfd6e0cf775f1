"""Drives the browser tool through the real loop."""

from tests.fakes.model import call

FORM = """<title>Shop</title><h1>Tea</h1><form action="{action}" method="post"><input type="hidden" name="action">
<label>Name <input name="name"></label><button>Order</button></form>"""


def go(url, **more):
    return call("browser", action="navigate", url=url, **more)


def click(element, **more):
    return call("browser", action="click", element=element, **more)


def enter(element, text, **more):
    return call("browser", action="type", element=element, text=text, **more)


def do(action, **more):
    return call("browser", action=action, **more)


def browse(person, model, words, *steps, **fields):
    """The run, with what the model was shown for each step under `shown`."""
    model.reset()
    model.will(*steps, "Done.")
    body = {"text": words, "agent": "researcher", **fields}
    run = person.post("/api/chat", **({"json": body} if hasattr(person, "base_url") else {"data": body})).json()
    return run | {"shown": [request.last for request in model.requests[1:]]}


def rules(run):
    return [(one["verdict"], one["rule"]) for one in run["calls"]]


def posted(site):
    return [visit.body.decode() for visit in site.visits if visit.method == "POST"]
