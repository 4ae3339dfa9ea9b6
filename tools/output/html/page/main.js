// Starts the page for whichever kind of data it holds.
/* exported page */

const page = pageData.report ? new ReportPage(pageData.report) : new ComparisonPage(/** @type {ComparisonData} */ (pageData.comparison));
