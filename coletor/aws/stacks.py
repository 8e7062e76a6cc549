"""CloudFormation stacks, changed one at a time and waited for."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from coletor.aws import tags
from coletor.aws.errors import AwsError
from coletor.aws.service import Service

_POLL_SECONDS = 5
_ATTEMPTS = 8
_GOOD = ("CREATE_COMPLETE", "UPDATE_COMPLETE")
_UPDATABLE = (*_GOOD, "UPDATE_ROLLBACK_COMPLETE")


class Stacks:
    """The stacks of one cluster. One that lacks the cluster's tag is never changed."""

    def __init__(self, cluster: str) -> None:
        self._cluster = cluster
        self._cloudformation = Service("cloudformation", attempts=_ATTEMPTS)

    def names(self) -> list[str]:
        stacks = self._cloudformation.each("describe_stacks", "Stacks")
        return [stack["StackName"] for stack in stacks if _exists(stack) and self._owns(stack)]

    def outputs(self, name: str) -> dict[str, str] | None:
        """None unless the stack is whole."""
        stack = self._settled(name)
        if not stack or stack["StackStatus"] not in _UPDATABLE:
            return None
        return {each["OutputKey"]: each["OutputValue"] for each in stack.get("Outputs", ())}

    def apply(self, name: str, template: Path, values: Mapping[str, object]) -> dict[str, str]:
        """Create or update the stack, and return its outputs."""
        request = {
            "StackName": name,
            "TemplateBody": template.read_text(encoding="utf-8"),
            "Parameters": [
                {"ParameterKey": key, "ParameterValue": str(value)} for key, value in values.items()
            ],
            "Capabilities": ["CAPABILITY_IAM"],
        }
        if self.outputs(name) is None:
            self.delete(name)  # what a failed creation has left
            marks = tags.as_tags({tags.CLUSTER: self._cluster})
            self._cloudformation.call("create_stack", **request, Tags=marks)
        else:
            try:
                self._cloudformation.call("update_stack", **request)
            except AwsError as error:
                if "No updates are to be performed" not in str(error):
                    raise
                return self.outputs(name) or {}
        stack = self._settled(name)
        if not stack or stack["StackStatus"] not in _GOOD:
            raise self._failure(name, stack)
        return self.outputs(name) or {}

    def delete(self, name: str) -> None:
        if self._settled(name):
            self._cloudformation.call("delete_stack", StackName=name)
            if stack := self._settled(name):
                raise self._failure(name, stack)

    def _settled(self, name: str) -> Any:
        while True:
            try:
                stack = self._cloudformation.call("describe_stacks", StackName=name)["Stacks"][0]
            except AwsError as error:
                if "does not exist" in str(error):
                    return None
                raise
            if not _exists(stack):
                return None
            if not self._owns(stack):
                raise AwsError(f"the stack {name} is not this cluster's: choose another name")
            if not stack["StackStatus"].endswith("_IN_PROGRESS"):
                return stack
            time.sleep(_POLL_SECONDS)

    def _owns(self, stack: Any) -> bool:
        return tags.tags_of(stack).get(tags.CLUSTER) == self._cluster

    def _failure(self, name: str, stack: Any) -> AwsError:
        if not stack:
            return AwsError(f"the stack {name} was deleted meanwhile")
        cause = stack.get("StackStatusReason", "")
        # Newest first. The first failure of the last operation is the cause of the others.
        for event in self._cloudformation.each(
            "describe_stack_events", "StackEvents", StackName=name
        ):
            reason = event.get("ResourceStatusReason", "")
            if reason == "User Initiated":
                break
            if event["ResourceStatus"].endswith("_FAILED"):
                cause = f"{event['LogicalResourceId']}: {reason}"
        return AwsError(f"the stack {name} is {stack['StackStatus']}: {cause}")


def _exists(stack: Any) -> bool:
    return bool(stack["StackStatus"] != "DELETE_COMPLETE")
