"""The notice that EC2 gives two minutes before it takes a Spot instance back."""

from http.client import HTTPException
from urllib.request import ProxyHandler, Request, build_opener

from coletor.aws.service import is_stack_node

_TIMEOUT_SECONDS = 2


def has_spot_notice(metadata_url: str) -> bool:
    """Asks only on a stack's node, and only at the given address: there is no default."""
    if not metadata_url or not is_stack_node():
        return False
    opener = build_opener(ProxyHandler({}))

    def ask(method: str, path: str, headers: dict[str, str]) -> str:
        request = Request(f"{metadata_url}/latest/{path}", headers=headers, method=method)
        with opener.open(request, timeout=_TIMEOUT_SECONDS) as response:
            return str(response.read().decode())

    try:
        token = ask("PUT", "api/token", {"X-aws-ec2-metadata-token-ttl-seconds": "60"})
        ask("GET", "meta-data/spot/instance-action", {"X-aws-ec2-metadata-token": token})
    except (OSError, HTTPException):
        return False  # 404 is the usual answer
    return True
