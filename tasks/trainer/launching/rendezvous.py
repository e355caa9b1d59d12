"""Where torchrun's processes find each other."""

import ipaddress
import socket

import psutil

from ....configs.errors import UserError
from ....configs.settings import Hardware


def parse_rendezvous(hardware: Hardware) -> tuple[str, int] | None:
    """None for a job on one machine."""
    host, _, port = (hardware.rendezvous or "").rpartition(":")
    if hardware.nodes == 1 and not hardware.rendezvous:
        return None
    if hardware.nodes == 1:
        raise UserError("--rendezvous is for several machines. Say how many with --nodes N.")
    if not host or not port.isdecimal() or not 0 < int(port) < 65536:
        raise UserError(
            f"--nodes {hardware.nodes} needs --rendezvous HOST:PORT, the same on every machine: "
            "the address of one of them, and a free port on it, such as 29400."
        )
    return host, int(port)


def meeting_point(hardware: Hardware) -> tuple[list[str], dict[str, str]]:
    """torchrun's options, and the environment that puts Gloo on the same network."""
    endpoint = parse_rendezvous(hardware)
    if endpoint is None:  # Port 0 is any free one, so two jobs can share a machine.
        options = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
        return options, _interface("127.0.0.1")

    host, port = endpoint
    seconds = max(1, round(hardware.timeout))
    waits = f"--rdzv-conf=join_timeout={seconds},read_timeout={seconds}"
    options = [
        f"--nnodes={hardware.nodes}",
        "--rdzv-backend=c10d",
        f"--rdzv-endpoint={host}:{port}",
    ]
    try:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as route:
            route.connect((host, port))  # Sends nothing: it only picks the way there.
            mine, theirs = route.getsockname()[0], route.getpeername()[0]
    except OSError as error:
        raise UserError(f"--rendezvous {host}:{port}: no IPv4 route to it: {error}") from error
    if not ipaddress.ip_address(mine).is_loopback:
        # torchrun would go by the machine's name, which often resolves to a loopback address.
        waits += f",is_host={mine == theirs}"
    elif host not in ("localhost", theirs):
        raise UserError(
            f"--rendezvous {host}:{port}: on this machine {host} means {theirs}, which the others "
            "cannot reach. Give its IP address instead."
        )
    return [*options, waits, f"--local-addr={mine}"], _interface(mine)


def _interface(address: str) -> dict[str, str]:
    for name, addresses in psutil.net_if_addrs().items():
        if any(found.address == address for found in addresses):
            return {"GLOO_SOCKET_IFNAME": name}
    return {}
