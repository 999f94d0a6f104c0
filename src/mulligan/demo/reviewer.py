"""What someone who knows the shop's policy would notice in a conversation."""

from mulligan.core.conversation import Conversation, agent_calls
from mulligan.core.findings import Mark
from mulligan.core.tools.identifiers import identifiers


def needless_escalation(conversation: Conversation) -> Mark | None:
    """The step that sends billing an order which a lookup had shown to be express and on time."""
    on_time: dict[str, int] = {}
    for number, call in agent_calls(conversation.steps):
        if call.tool == "get_order" and not call.error:
            shipping = call.result["shipping"]
            delivered = shipping.get("delivered")
            if shipping["fee"] and delivered and delivered <= shipping["promised"]:
                on_time[call.result["order_id"]] = number
        elif call.tool == "create_task":
            for order_id in sorted(identifiers(call.arguments) & on_time.keys()):
                reason = f"Order {order_id} came on time, so its express fee is not for billing."
                return Mark(step=number, reason=reason, evidence=[on_time[order_id]])
    return None
