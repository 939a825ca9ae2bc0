import runpy

merge = runpy.run_path("/collected/spans.py")["merge"]
for spans in [], [[1, 2], [2, 3]], [[8, 9], [1, 4], [3, 5]], [[1, 10], [2, 3], [12, 13]]:
    print([list(span) for span in merge(spans)])
