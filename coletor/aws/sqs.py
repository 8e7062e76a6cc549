"""An SQS queue, standard or FIFO, as its consumer sees it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from coletor.aws.service import Service
from coletor.errors import UsageError

_QUEUE_URL = re.compile(r"https?://([\w.:-]+)/\d{12}/[\w-]{1,80}(\.fifo)?", re.ASCII)
_REGION_IN_HOST = re.compile(r"(?:^|\.)([a-z]{2,4}(?:-[a-z]+)+-\d+)\.")
# Both are the most that SQS allows.
_MESSAGES_IN_A_CALL = 10
_POLL_SECONDS = 20


@dataclass(frozen=True, slots=True)
class Message:
    id: str
    body: bytes
    sent_at_ms: int
    receipt: str


class Queue:
    def __init__(self, url: str) -> None:
        if not (address := _QUEUE_URL.fullmatch(url)):
            raise UsageError(
                "--from-sqs takes a queue's URL, such as"
                " https://sqs.sa-east-1.amazonaws.com/123456789012/seeds"
            )
        region = _REGION_IN_HOST.search(address[1])
        self.url = url
        self._sqs = Service("sqs", region=region[1] if region else None)

    def has_redrive(self) -> bool:
        reply = self._sqs.call(
            "get_queue_attributes", QueueUrl=self.url, AttributeNames=["RedrivePolicy"]
        )
        return bool(reply.get("Attributes", {}).get("RedrivePolicy"))

    def receive(self) -> list[Message]:
        """Wait for the next messages; those of one FIFO group come in order. There may be none."""
        reply = self._sqs.call(
            "receive_message",
            QueueUrl=self.url,
            MaxNumberOfMessages=_MESSAGES_IN_A_CALL,
            WaitTimeSeconds=_POLL_SECONDS,
            MessageSystemAttributeNames=["SentTimestamp"],
        )
        return [
            Message(
                each["MessageId"],
                each["Body"].encode(),
                int(each["Attributes"]["SentTimestamp"]),
                each["ReceiptHandle"],
            )
            for each in reply.get("Messages", ())
        ]

    def delete(self, messages: Sequence[Message]) -> list[str]:
        """Delete messages of one `receive`. Returns SQS's error code for each that it kept."""
        entries = [
            {"Id": str(place), "ReceiptHandle": message.receipt}
            for place, message in enumerate(messages)
        ]
        reply = self._sqs.call("delete_message_batch", QueueUrl=self.url, Entries=entries)
        return [failure["Code"] for failure in reply.get("Failed", ())]
