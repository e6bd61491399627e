"""From files as people save them to records. Plugins may use the names below.

`read_table` gives any table's rows, and a `CorpusReader` adds a format of corpora. The rest are their parts.
"""

from yoto_core.reading.commas import points_may_group as points_may_group
from yoto_core.reading.commas import read_commas as read_commas
from yoto_core.reading.commas import read_commas_beside as read_commas_beside
from yoto_core.reading.commas import sample_of as sample_of
from yoto_core.reading.corpus_reader import CorpusReader as CorpusReader
from yoto_core.reading.corpus_reader import Record as Record
from yoto_core.reading.corpus_reader import corpus_readers as corpus_readers
from yoto_core.reading.delimited import MOST_TITLE_LINES as MOST_TITLE_LINES
from yoto_core.reading.delimited import Columns as Columns
from yoto_core.reading.delimited import cells_of as cells_of
from yoto_core.reading.delimited import find_header as find_header
from yoto_core.reading.delimited import table_rows as table_rows
from yoto_core.reading.delimited import widest_fields as widest_fields
from yoto_core.reading.files import DATA_SUFFIXES as DATA_SUFFIXES
from yoto_core.reading.files import JSON_LINES_SUFFIXES as JSON_LINES_SUFFIXES
from yoto_core.reading.files import NOT_TEXT as NOT_TEXT
from yoto_core.reading.files import NOT_UTF8 as NOT_UTF8
from yoto_core.reading.files import RECORD_FORMATS as RECORD_FORMATS
from yoto_core.reading.files import DataFile as DataFile
from yoto_core.reading.files import Line as Line
from yoto_core.reading.files import UnreadableFile as UnreadableFile
from yoto_core.reading.files import bare_name as bare_name
from yoto_core.reading.numbers import Complain as Complain
from yoto_core.reading.numbers import column_numbers as column_numbers
from yoto_core.reading.numbers import is_number as is_number
from yoto_core.reading.numbers import number_in as number_in
from yoto_core.reading.records import Broken as Broken
from yoto_core.reading.records import Keys as Keys
from yoto_core.reading.records import Numeral as Numeral
from yoto_core.reading.records import Records as Records
from yoto_core.reading.records import columnar_rows as columnar_rows
from yoto_core.reading.records import field_names as field_names
from yoto_core.reading.records import json_lines as json_lines
from yoto_core.reading.records import keys_of as keys_of
from yoto_core.reading.records import listed as listed
from yoto_core.reading.records import read_records as read_records
from yoto_core.reading.records import value_at as value_at
from yoto_core.reading.table import MissingFields as MissingFields
from yoto_core.reading.table import Table as Table
from yoto_core.reading.table import open_table as open_table
from yoto_core.reading.table import read_table as read_table
