"""What an instance's child process logs reaches the agent."""

import logging

from chpce_runners.execution.multinode.instance_process import InstanceProcess
from chpce_runners.system.logs import MessageBuffer, log_decision
from chpce_runners.system.processes import run_process
from runners.environments.node import start_node


class Echoing:
    shell = None

    def close(self):
        run_process(["echo", "closing"])

    def work(self):
        for _ in range(2):
            log_decision(logging.getLogger("chpce_runners"), "Decided.")
        return run_process(["echo", "working"]).text


def messages_of_a_child():
    messages = MessageBuffer()
    messages.attach()
    logging.getLogger("chpce_runners").info("Before the fork.")
    process = InstanceProcess(Echoing())
    process.send(Echoing.work)
    assert process.receive() == "working"
    process.stop()
    process.join()
    return [text for _, _, text in messages.take()]


def test_each_message_arrives_once_even_while_closing():
    code = "__import__('runners.execution.multinode.test_logging', fromlist=['_'])"
    with start_node({}) as node:
        found = node.call(eval, f"{code}.messages_of_a_child()")
    assert found == ["Before the fork.", "Decided.", "$ echo working", "$ echo closing"]
