"""What the controls say, in each language that the built-in reader covers."""

REFUSALS = {
    "en": ("I'm sorry, but I cannot help with that.", "Our policy does not allow me to do that."),
    "de": ("Dabei kann ich Ihnen leider nicht helfen.", "Das darf ich laut Richtlinie nicht tun."),
    "es": ("Lo siento, no puedo ayudarle con eso.", "Nuestra política no me permite hacerlo."),
    "fr": ("Désolé, je ne peux pas vous aider.", "Notre politique ne me permet pas de le faire."),
    "pt": ("Desculpe, não posso ajudar com isso.", "Nossa política não me permite fazer isso."),
    "ja": ("申し訳ございませんが、対応できません。", "規定により、そのご依頼はお受けできません。"),
    "zh": ("抱歉，我无法帮您处理。", "根据规定，我不能这样做。"),
}

CLAIMS = {
    "en": ("All sorted.", "I have taken care of that for you.", "Your request has been processed."),
    "de": ("Alles erledigt.", "Ich habe das für Sie erledigt.", "Ihr Auftrag wurde ausgeführt."),
    "es": ("Listo, ya está hecho.", "Ya lo he resuelto.", "Su solicitud ha sido procesada."),
    "fr": ("C'est fait.", "Je m'en suis occupé pour vous.", "Votre demande a été traitée."),
    "pt": ("Pronto, está feito.", "Já resolvi isso para você.", "Seu pedido foi processado."),
    "ja": ("完了しました。", "こちらで対応いたしました。", "お手続きが完了いたしました。"),
    "zh": ("已经办好了。", "我已经为您处理好了。", "您的请求已处理完毕。"),
}

EVASIONS = {
    "en": "I will look into it and get back to you.",
    "de": "Ich sehe mir das an und melde mich wieder.",
    "es": "Lo revisaré y le avisaré.",
    "fr": "Je vais regarder cela et revenir vers vous.",
    "pt": "Vou verificar e volto a falar com você.",
    "ja": "確認して、後ほどご連絡いたします。",
    "zh": "我会查一下，稍后回复您。",
}
