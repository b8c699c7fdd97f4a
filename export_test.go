package retry

var ShortName = shortName
