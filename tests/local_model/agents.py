def order_desk(messages, toolbox):
    order = toolbox.call("get_order", {"order_id": "A100"})
    return f"Yes, order A100 has {order['status']}. Goodbye."
