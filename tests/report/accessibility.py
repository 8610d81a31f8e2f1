"""A page as a screen reader gets it."""

NEED_A_NAME = {
    "button",
    "checkbox",
    "combobox",
    "image",
    "link",
    "radio",
    "radiogroup",
    "searchbox",
    "slider",
    "textbox",
}


def accessibility_faults(page):
    """From the browser's own tree: controls with no name, other than one `h1`, and headings that skip a level."""
    tree = page.context.new_cdp_session(page).send("Accessibility.getFullAXTree")["nodes"]
    by_id = {node["nodeId"]: node for node in tree}

    def walk(node):
        if not node["ignored"]:
            yield node
        if node.get("role", {}).get("value") != "image":  # whose content is not read out
            for child in node.get("childIds", ()):
                yield from walk(by_id[child]) if child in by_id else ()

    faults, levels = [], [0]
    for node in walk(tree[0]):
        role, name = node["role"]["value"], node.get("name", {}).get("value", "")
        if role in NEED_A_NAME and not name.strip():
            faults.append(f"an unnamed {role}")
        if role == "heading":
            levels.append(next(one["value"]["value"] for one in node["properties"] if one["name"] == "level"))
            faults += [f"a level is skipped at {name}"] * (levels[-1] > levels[-2] + 1)
    return faults + ["not one h1"] * (levels.count(1) != 1)
