from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from whitenoise.middleware import WhiteNoiseMiddleware


class StaticFiles(WhiteNoiseMiddleware):
    """Serves the apps' static folders in place, so that there is no `collectstatic` step."""

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        wanted = request.path_info.startswith(settings.STATIC_URL) and request.path_info.isprintable()
        return super().__call__(request) if wanted else self.get_response(request)
