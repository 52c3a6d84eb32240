"""Using the import wizard through the test client, as a browser would."""

from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse


def send(client, content, code_list=None, name="codes.csv", url=""):
    file = SimpleUploadedFile(name, content if isinstance(content, bytes) else content.encode())
    url = url or (reverse("list-import", args=[code_list.pk]) if code_list else reverse("list-new"))
    return client.post(url, {"file": file}, follow=True)


def choose(client, page, **changed):
    """Post the preview's form with these fields changed."""
    fields = (*page.context["form"], *page.context.get("list_form", ()))
    values = {field.name: field.value() for field in fields} | {"stamp": page.context["preview"]["stamp"]} | changed
    data = {name: value for name, value in values.items() if value is not None and value is not False}
    return client.post(reverse("upload", args=[page.context["upload"].pk]), data, follow=True)


def start(client, page, **changed):
    return choose(client, page, **changed, **{"import": ""})
