"""What a person does and sees in the explorer."""

from playwright.sync_api import expect


def pick_user(page, user):
    page.get_by_label("User", exact=True).fill(user)
    page.keyboard.press("Enter")


def open_view(page, name):
    page.get_by_role("link", name=name).press("Enter")


def expect_list(page, answer):
    expect(page.locator(".item .title")).to_have_text([item["title"] for item in answer["items"]])


def expect_text(page, text):
    expect(page.locator("#view")).to_contain_text(text)


def rows_of(table):
    return [row.split("\t") for row in table.locator("tbody tr").all_inner_texts()]
