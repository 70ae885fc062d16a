"""A stand-in for js/dashboard/ and the browser's storage, which drives a `Dashboard` through its messages."""

import json


class RequestError(Exception):
    """The error response of a request. `args[0]` is its content."""


class PageSimulator:
    def __init__(self, dashboard, storage):
        self.dashboard, self.storage, self.messages = dashboard, storage, []
        self.analysis = self.form = None
        dashboard._controls.send = self._receive_message

    @property
    def explorer(self):
        return self.dashboard.explorer

    def _receive_message(self, message):
        self.messages.append(message := json.loads(json.dumps(message, allow_nan=False)))
        if message["type"] == "analysis":
            self.analysis = message
            if saved := message["saved"]:
                for key in saved["removed_keys"]:
                    self.storage.pop(key, None)
                self.storage[saved["key"]] = saved["text"]

    def send_request(self, request_type, *buffers, **parameters):
        request = {"id": "1", "type": request_type, "parameters": json.loads(json.dumps(parameters))}
        self.dashboard._controls._handle_request(None, request, list(map(memoryview, buffers)))
        response = self.messages[-1]
        assert (response["type"], response["id"]) == ("response", "1")
        if "error" in response:
            raise RequestError(response["error"])
        self.form = response["result"].get("form", self.form)
        return response["result"]

    def resume_analysis(self, tab_key=None):
        return self.send_request("resume_analysis", saved=list(self.storage.values()), tab_key=tab_key)

    def upload_file(self, name, content):
        self.send_request("start_upload", name=name, size=len(content))
        for chunk in (content[:50], content[50:]):
            self.send_request("append_chunk", chunk)
        return self.send_request("finish_upload", saved=list(self.storage.values()))

    def get_column(self, name):
        return next(column for column in self.form["columns"] if column["name"] == name)

    def get_form_values(self, columns=frozendict(), **choices):
        """Return the form's values, with the changes in `columns` (by name) and `choices`."""
        scale = self.form["scale"]
        return {
            "columns": [
                {"name": column["name"], "role": column["role"], **column["overrides"]}
                | columns.get(column["name"], {})
                for column in self.form["columns"]
            ],
            "levels": scale and (scale["levels"] if scale["is_enabled"] else []),
            "uses_segmentation": bool(self.form["segmentation_name"]),
            **self.form["choices"],
            **choices,
        }

    def submit_form(self, roles=frozendict(), **choices):
        columns = {name: {"role": role} for name, role in roles.items()}
        return self.send_request("submit_form", form=self.get_form_values(columns, **choices))
