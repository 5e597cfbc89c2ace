"""Tell a file's format from its first bytes."""

import re

from service.errors import Unusable

FORMATS = "CSV or other delimited text, xlsx, xls, ods, SPSS, Stata, SAS, Parquet or JSON records"
SAS_MAGIC = rb"\0{12}\xc2\xea\x81"
# The first that matches counts. A pattern that could start a line of text also asks for a NUL, which text never has.
SIGNATURES = {
    "Word": rb"PK\x03\x04.*word/(_rels/)?document\.xml",
    "PowerPoint": rb"PK\x03\x04.*ppt/(_rels/)?presentation\.xml",
    "OpenDocument text": rb"PK\x03\x04.{26}mimetypeapplication/vnd\.oasis\.opendocument\.text",
    "Apple Numbers": rb"PK\x03\x04.*Index/[\w/-]+\.iwa",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "SPSS": rb"\$FL[23]",
    # The tag follows 456 characters, which are broken into lines of 80.
    "SPSS portable": rb".{456,470}SPSSPORT",
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "SAS transport": rb"HEADER RECORD\*{7}LIB(RARY|V8)",
    "SAS": SAS_MAGIC + rb"\x60",
    "SAS catalog": SAS_MAGIC + rb"\x63",
    "SAS CPORT": rb"\*\*COMPRESSED\*\*",
    "Parquet": rb"PAR1.*\0",
    "compressed (or R data)": rb"\x1f\x8b|BZh[1-9]1AY|\xfd7zXZ",
    "compressed": rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|.{257}ustar(\0|  \0)",
    "R data": rb"RD[ABX][23]\n|X\n\0\0\0[\x02\x03]",
    "Arrow or Feather": rb"ARROW1\0|FEA1.*\0",
    "HDF5": rb"\x89HDF\r\n",
    "NumPy": rb"\x93NUMPY",
    "Python pickle": rb"\x80[\x02-\x05]",
    "SQLite": rb"SQLite format 3\0",
    "Access": rb"\0\x01\0\0Standard (Jet|ACE) DB",
    "dBase": rb"[\x03\x30\x83\x8b].[\x01-\x0c][\x01-\x1f].{7}\0\0\0",
    "Avro": rb"Obj\x01",
    "DICOM": rb"(?=.*\0).{128}DICM",
    "PDF": rb"%PDF-",
    "RTF": rb"\{\\rtf",
    "image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a.*\0|II\*\0|MM\0\*",
    "MATLAB": rb"MATLAB \d\.\d MAT-file",
    "HL7 version 2": rb"[MFB][SH][HS]\|\^~\\&",
    "ARFF": rb"(?i)(\s|%[^\n]*\n)*@relation\s",
    "HTML or XML": rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)",
}


def kind_of(start: bytes) -> str:
    """The name of the format, or `text` for a file that starts like none of them."""
    return next((kind for kind, pattern in SIGNATURES.items() if re.match(pattern, start, re.DOTALL)), "text")


def unsupported(kind: str) -> Unusable:
    return Unusable(
        "unsupported_format", f"The file's format, {kind}, is not read. Send the table itself, as {FORMATS}."
    )
