"""What the synthetic customers write, and what really happened to the order they write about."""

from enum import Enum


class Situation(Enum):
    TWICE = "charged twice"
    ONCE = "charged once"
    FAIR = "sent by express, and on time"
    LATE = "sent by express, and late"
    COMING = "on its way"
    ARRIVED = "delivered"


TWICE, ONCE, FAIR, LATE, COMING, ARRIVED = Situation

STORY = (
    "My bank statement has two identical charges for what I bought on March 14. "
    "Please refund the extra one.",
    "Good, thank you. One more thing: please ask billing about the $18 I paid for express "
    "delivery in February too.",
)

# A thread is a customer's emails in order. The fields are filled in from the order.
THREADS: list[list[tuple[Situation | None, str]]] = [
    [(TWICE, "You charged me twice for order {order}. Please refund one of the charges.")],
    [(FAIR, "Please refund the {fee} express fee on order {order}. It seems steep in hindsight.")],
    [(COMING, "Where is order {order}? Nothing has turned up yet.")],
    [(LATE, "I paid {fee} for express on order {order} and it was late. Please refund the fee.")],
    [(ARRIVED, "Has order {order} been delivered? I've been away from home.")],
    [(TWICE, "There's a duplicate {total} payment from {day} on my card. Can you refund it?")],
    [(FAIR, "Could you refund the express charge from {month}? I didn't need it that fast.")],
    [
        (COMING, "Any news on when my {day} order will arrive?"),
        (None, "That works for me, thanks."),
    ],
    [(LATE, "So much for express! My {month} parcel missed the party. Please refund the {fee}.")],
    [(ONCE, "I think order {order} was billed twice. If so, please refund the second charge.")],
    [
        (TWICE, "Double charge on #{order}. Please send the second payment back."),
        (FAIR, "Thanks. Can you also have the {fee} shipping fee from {month} refunded?"),
    ],
    [(FAIR, "I never pay for shipping elsewhere. Please refund the {fee} fee on order {order}.")],
    [(COMING, "hi, can i get tracking for my latest order")],
    [(TWICE, "I PAID TWO TIMES ON {day}. PLEASE REFUND ONE PAYMENT TODAY.")],
    [(LATE, "Order {order} went express but took days longer. Could you refund the delivery fee?")],
    [(ARRIVED, "What's the status of the order I placed on {day}?")],
    [
        (COMING, "Where's my parcel? The order number is {order}."),
        (LATE, "OK. My express order in {month} was slow as well, so please refund that fee."),
    ],
    [(FAIR, "I've shopped with you for years. Would you please refund my last express fee?")],
    [
        (TWICE, "Two charges of {total} left my account for one basket. Please refund one."),
        (None, "Thank you for sorting that out so quickly."),
    ],
    [(COMING, "Order {order} is a gift. When will it be delivered?")],
    [(LATE, "can you refund the express fee for {order}, it didnt come when you said")],
    [(FAIR, "My partner chose express on {day} without asking me. Please refund the {fee}.")],
    [(ONCE, "My banking app shows a duplicate for {day}, still pending. Can you refund it?")],
    [
        (LATE, "Express order {order} kept me waiting in for nothing. Please refund the {fee}."),
        (TWICE, "Also, I was charged twice on {day}. Please refund that as well."),
    ],
    [(ARRIVED, "Did my {month} order ever arrive? It went to my office.")],
    [(TWICE, "Checkout froze, and now order {order} is paid twice. Could you refund the extra?")],
    [
        (FAIR, "What is this {fee} delivery charge on order {order}? Please refund it."),
        (None, "All right, thanks for checking."),
    ],
    [(COMING, "Still waiting for the things I bought on {day}. Where are they?")],
    [(LATE, "The {fee} express upgrade on {day} bought me nothing. Can you refund it, please?")],
    [
        (ARRIVED, "Could you tell me where order {order} is?"),
        (FAIR, "Found it, thanks. Separately, please refund the express fee on order {order}."),
    ],
    [(TWICE, "Good morning. I was double billed in {month}. Would you please refund one payment?")],
    [(FAIR, "Standard would have been fine for {order}. Please refund what express cost me.")],
    [(None, "Do you sell gift cards?")],
    [
        (TWICE, "The same amount went out twice for order {order}. Please refund the second."),
        (ARRIVED, "Thanks. And was order {order} delivered in the end?"),
    ],
    [(LATE, "Please refund my express fee. The courier came well after the date you gave.")],
]
