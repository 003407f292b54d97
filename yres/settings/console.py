TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

FORMAT_MODULE_PATH = "config_log.admin.locale"

_ICON = "/static/console/icon.svg"
_INDIGO = "#eef2ff #e0e7ff #c7d2fe #a5b4fc #9aa5fb #818cf8 #4f46e5 #4338ca #3730a3 #312e81 #1e1b4b"
_SHADES = ("50", "100", "200", "300", "400", "500", "600", "700", "800", "900", "950")

UNFOLD = {
    "SITE_TITLE": "Yres",
    "SITE_HEADER": "Yres",
    "SITE_URL": None,
    "SITE_ICON": _ICON,
    "SITE_FAVICONS": [{"rel": "icon", "type": "image/svg+xml", "href": _ICON}],
    "SIDEBAR": {"navigation": "yres.console.navigation.sidebar"},
    "COLORS": {"primary": dict(zip(_SHADES, _INDIGO.split(), strict=True))},
}
