"""Declares the command that saves an image that a message carried."""

from treemem_cli.options import AddCommand


def attachment_command(add: AddCommand) -> None:
    """Adds `attachment` to the command line."""
    summary = "write out the bytes of an image that a message carried"
    attachment = add("attachment", "attachments", summary, "SHA256 --output screen.png", space=True)
    attachment.add_argument("sha256", help="the hash in the node's reference, or the whole reference")
    attachment.add_argument("-o", "--output", metavar="FILE", default="-", help="by default, standard output")
