"""Runs pipeline JSON by ADF's documented rules: as much of them as the pipelines in clients/adf use."""

import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

FOLDER = Path(__file__).parents[4] / "clients" / "adf"
MAX_PAYLOAD = 896 * 1024
# Stands for the timeout of an Until.
MAX_TURNS = 20

FUNCTIONS = {
    "concat": lambda *parts: "".join(parts),
    "string": lambda value: value if isinstance(value, str) else json.dumps(value),
    "contains": lambda collection, item: item in collection,
    "replace": str.replace,
    "coalesce": lambda *values: next(value for value in values if value is not None),
    "if": lambda test, then, otherwise: then if test else otherwise,
    "empty": lambda value: not value,
    "endsWith": str.endswith,
    "sub": lambda a, b: a - b,
    "addHours": lambda time, hours: (datetime.fromisoformat(time) + timedelta(hours=hours)).isoformat(),
}


class ActivityFailed(Exception):
    pass


class Factory:
    """`web(url, body, headers)` and `work(activity)` give an activity's output, or raise `ActivityFailed`."""

    def __init__(self, web, work):
        self.web, self.work, self.runs = web, work, []

    def run(self, name, trigger=("Manual", "Manual"), **parameters):
        """`trigger` is its type and its name."""
        pipeline = json.loads((FOLDER / "pipeline" / f"{name}.json").read_text())["properties"]
        assert parameters.keys() <= pipeline["parameters"].keys()
        defaults = {key: given.get("defaultValue") for key, given in pipeline["parameters"].items()}
        variables = {
            key: given.get("defaultValue", "") for key, given in pipeline.get("variables", {}).items()
        }
        run = Run(self, name, trigger, defaults | parameters, variables)
        self.runs.append(run)
        run.status = "Succeeded" if run.block(pipeline["activities"]) else "Failed"
        return run


class Run:
    def __init__(self, factory, name, trigger, parameters, variables):
        self.factory, self.variables, self.results, self.item = factory, variables, {}, None
        self.system = {"RunId": str(uuid4()), "Pipeline": name, "parameters": parameters}
        self.system |= {"TriggerType": trigger[0], "TriggerName": trigger[1]}
        self.system["TriggerTime"] = datetime.now(UTC).isoformat()

    def block(self, activities):
        """Only leaves decide the outcome, and a skipped one passes the question to its parents."""
        parents = {a["name"]: [d["activity"] for d in a["dependsOn"]] for a in activities}
        for activity in activities:
            ready = all(map(self.is_met, activity["dependsOn"]))
            self.results[activity["name"]] = self.attempt(activity) if ready else {"status": "Skipped"}

        def is_good(name):
            status = self.results[name]["status"]
            return all(map(is_good, parents[name])) if status == "Skipped" else status == "Succeeded"

        return all(map(is_good, parents.keys() - {name for names in parents.values() for name in names}))

    def is_met(self, dependency):
        status, conditions = (
            self.results[dependency["activity"]]["status"],
            dependency["dependencyConditions"],
        )
        return status in conditions or ("Completed" in conditions and status != "Skipped")

    def attempt(self, activity):
        for _ in range(1 + activity.get("policy", {}).get("retry", 0)):
            try:
                return {"status": "Succeeded", "output": self.do(activity), "error": None}
            except ActivityFailed as failure:
                error = {"errorCode": "2200", "message": str(failure)}
        return {"status": "Failed", "output": None, "error": error}

    def do(self, activity):
        said, outcomes = activity["typeProperties"], []
        match activity["type"]:
            case "WebActivity":
                call = self.value(said)
                if len(json.dumps(call)) > MAX_PAYLOAD:
                    raise ActivityFailed("The payload is too large.")
                return self.factory.web(call["url"], call.get("body"), call.get("headers"))
            case "Copy" | "Lookup":
                return self.factory.work(self.value(activity))
            case "SetVariable":
                self.variables[said["variableName"]] = self.value(said["value"])
            case "ExecutePipeline":
                name, trigger = said["pipeline"]["referenceName"], ("PipelineActivity", str(uuid4()))
                child = self.factory.run(name, trigger, **self.value(said["parameters"]))
                outcomes = [child.status == "Succeeded"]
            case "ForEach":
                for item in self.value(said["items"]):
                    self.item = item
                    outcomes.append(self.block(said["activities"]))
            case "IfCondition":
                outcomes = [self.block(said["ifTrueActivities"])] if self.value(said["expression"]) else []
            case "Until":
                # It goes on after an inner failure.
                for _ in range(MAX_TURNS):
                    outcomes = [self.block(said["activities"])]
                    if self.value(said["expression"]):
                        break
                else:
                    raise ActivityFailed("Timed out.")
            case "Fail":
                raise ActivityFailed(self.value(said["message"]))
            case other:
                assert other == "Wait"
        if not all(outcomes):
            raise ActivityFailed("An inner activity failed.")
        return None

    def value(self, given):
        match given:
            case {"type": "Expression", "value": text}:
                return self.value(text)
            case dict():
                return {name: self.value(item) for name, item in given.items()}
            case list():
                return list(map(self.value, given))
            case str() if given.startswith("@"):
                tokens = re.findall(r"'(?:[^']|'')*'|\w+|\?\.|\S", given[1:])
                value = self.expression(tokens)
                assert not tokens, given
                return value
        return given

    def expression(self, tokens):
        token = tokens.pop(0)
        if token.startswith("'"):
            return token[1:-1].replace("''", "'")
        if token.isdigit() or token == "null":
            return json.loads(token)
        assert tokens.pop(0) == "("
        arguments = []
        while tokens[0] != ")":
            assert not arguments or tokens.pop(0) == ","
            arguments.append(self.expression(tokens))
        tokens.pop(0)
        scope = {"pipeline": lambda: self.system, "item": lambda: self.item}
        scope |= {"activity": self.results.__getitem__, "variables": self.variables.__getitem__}
        value = (FUNCTIONS | scope)[token](*arguments)
        while tokens and tokens[0] in (".", "?.", "["):
            if (operator := tokens.pop(0)) == "[":
                name = self.expression(tokens)
                assert tokens.pop(0) == "]"
                # A missing key is an error only if its value is used, which `if` may not do.
                value = value.get(name, KeyError(name))
            else:
                value = value[tokens.pop(0)] if operator == "." else (value or {}).get(tokens.pop(0))
        return value
