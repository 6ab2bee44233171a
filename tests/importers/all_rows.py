from twoarm.analysis.importers import read_sources


def read_rows(paths, layout=None):
    return [row for source in read_sources(paths, layout) for row in source.rows]
